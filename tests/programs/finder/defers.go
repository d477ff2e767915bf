// A recovered panic, a growing stack, an interface, a goroutine and a switch with a jump table.
package main

import "fmt"

type stepper interface{ step(int) int }

type table []int

//go:noinline
func (t table) step(value int) int {
	switch value {
	case 0:
		return t[0]
	case 1:
		return t[9]
	case 2:
		return depth(2000)
	case 3:
		panic("three")
	case 4:
		return len(t) * 3
	case 5:
		return cap(t) + 5
	case 6:
		return t[1] << 2
	case 7:
		return t[2] - 7
	}
	return -1
}

func depth(count int) int {
	if count == 0 {
		return 0
	}
	return depth(count-1) + 1
}

func guarded(s stepper, value int) (result int) {
	defer func() {
		if recover() != nil {
			result = -2
		}
	}()
	return s.step(value)
}

func main() {
	results := make(chan int)
	go func() {
		for value := 0; value < 9; value++ {
			results <- guarded(table{1, 2, 3}, value)
		}
		close(results)
	}()
	for result := range results {
		fmt.Println(result)
	}
}
