// Package parallel maps a sequence on several goroutines, and keeps its order.
package parallel

import (
	"iter"

	"flightd/internal/fault"
)

// InOrder maps inputs in parallel, at most window ahead, and yields the results in order.
// It ends at the first error, and leaves no goroutine behind.
func InOrder[In, Out any](inputs iter.Seq2[In, error], window int, work func(In) (Out, error)) iter.Seq2[Out, error] {
	type task struct {
		out  Out
		err  error
		done chan struct{}
	}
	return func(yield func(Out, error) bool) {
		var running []*task
		defer func() {
			for _, t := range running {
				<-t.done
			}
		}()
		yieldFirst := func() bool {
			t := running[0]
			running[0], running = nil, running[1:]
			<-t.done
			return yield(t.out, t.err) && t.err == nil
		}
		for input, err := range inputs {
			if err != nil {
				var none Out
				yield(none, err)
				return
			}
			t := &task{done: make(chan struct{})}
			running = append(running, t)
			go func() {
				defer close(t.done)
				defer fault.Recover(&t.err)
				t.out, t.err = work(input)
			}()
			if len(running) >= window && !yieldFirst() {
				return
			}
		}
		for len(running) > 0 && yieldFirst() {
		}
	}
}

// Sure presents values as inputs that cannot fail.
func Sure[T any](values []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}
