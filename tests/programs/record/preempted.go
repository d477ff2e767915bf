// Loops that only a signal can preempt, and nil dereferences that are recovered.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

type node struct{ value int }

//go:noinline
func spin(rounds int) (odd int) {
	state := uint32(1)
	for round := 0; round < rounds; round++ {
		state = state*1664525 + 1013904223
		if state>>31 != 0 {
			odd = bump(odd)
		}
	}
	return odd
}

//go:noinline
//go:nosplit
func bump(value int) int {
	return value + 1
}

//go:noinline
func read(from *node) (value int) {
	defer func() {
		if recover() != nil {
			value = -1
		}
	}()
	return from.value
}

func main() {
	runtime.GOMAXPROCS(2)
	var group sync.WaitGroup
	odds, failures := make([]int, 4), 0
	for index := range odds {
		group.Add(1)
		go func(index int) {
			defer group.Done()
			odds[index] = spin(4000000)
		}(index)
	}
	for round := 0; round < 50; round++ {
		runtime.GC()
		failures -= read(nil)
	}
	group.Wait()
	fmt.Println(odds[0]+odds[1]+odds[2]+odds[3], failures)
}
