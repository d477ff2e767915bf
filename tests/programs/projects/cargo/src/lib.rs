/// ```
/// assert_eq!(twice::twice(2), 4);
/// ```
pub fn twice(number: u32) -> u32 {
    if number > 100 { 0 } else { 2 * number }
}

#[test]
fn doubles() {
    assert_eq!(twice(3), 6);
}
