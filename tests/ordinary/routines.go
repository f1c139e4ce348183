// Goroutines that must be preempted, channels, garbage, a timer and a child.
package main

import (
	"fmt"
	"os/exec"
	"time"
)

func main() {
	sums := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func(seed int) {
			table := map[int][]int{}
			for i := 0; i < 20000000; i++ {
				seed = seed*31%1000003 + 1
				if i%200 == 0 {
					table[seed%1000] = make([]int, 100)
				}
			}
			sums <- seed + len(table)
		}(worker)
	}
	total := 0
	for worker := 0; worker < 8; worker++ {
		total += <-sums
	}
	time.Sleep(10 * time.Millisecond)
	text, _ := exec.Command("echo", "child").Output()
	fmt.Print(total, " ", string(text))
}
