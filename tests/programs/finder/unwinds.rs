// A panic that unwinds through destructors and is caught, and a match that becomes a jump table.
use std::panic;

struct Guard(u32);

impl Drop for Guard {
    fn drop(&mut self) {
        println!("left {}", self.0);
    }
}

#[inline(never)]
fn step(value: u32, items: &[u32]) -> u32 {
    let _guard = Guard(value);
    match value {
        0 => items.iter().sum(),
        1 => items[value as usize * 9],
        2 => items.len() as u32 / (value - 1),
        3 => panic!("three"),
        4 => step(0, items) + 1,
        5 => format!("{:?}", items).len() as u32,
        _ => 0,
    }
}

fn main() {
    panic::set_hook(Box::new(|_| println!("panicked")));
    for value in 0..std::env::args().count() as u32 + 6 {
        println!("{:?}", panic::catch_unwind(|| step(value, &[1, 2, 3])).ok());
    }
}
