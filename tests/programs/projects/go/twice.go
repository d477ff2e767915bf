package twice

func Twice(number int) int {
	if number > 100 {
		return 0
	}
	return 2 * number
}
