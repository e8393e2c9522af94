// Batch runs a task for each of many items, and keeps every result in the file
// batch.db. Started again, it does only the items that have none.
//
//	go run ./examples/batch 10000
package main

import (
	"context"
	"fmt"
	"math/big"
	"strconv"
	"sync/atomic"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/sqlite"
)

var tested atomic.Int64 // by this process

var isPrime = gyre.NewTask("is_prime", func(_ context.Context, n int64) (bool, error) {
	tested.Add(1)
	return big.NewInt(n).ProbablyPrime(0), nil
})

func countPrimes(ctx context.Context, numbers []int64) (count int, err error) {
	verdicts, err := isPrime.Map(ctx, numbers)
	for _, prime := range verdicts {
		if prime {
			count++
		}
	}
	return count, err
}

func main() { demo.Main("1000", run) }

func run(ctx context.Context, input string) error {
	n, err := strconv.ParseUint(input, 10, 16)
	if err != nil {
		return fmt.Errorf("%q is not a number of items from 0 to 65535", input)
	}
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = int64(i)
	}
	db, err := sqlite.Open("batch.db")
	if err != nil {
		return err
	}
	defer db.Close()

	job, err := gyre.NewEntrypoint("primes", countPrimes, gyre.WithSaver(db), gyre.Concurrency(64))
	if err != nil {
		return err
	}
	count, err := job.Thread("below-"+input).Invoke(ctx, job.Input(numbers), gyre.RunID("batch"), gyre.WaitIfBusy())
	if err != nil {
		return err
	}
	fmt.Printf("%d primes are below %d. This process tested %d numbers.\n", count, n, tested.Load())
	return nil
}
