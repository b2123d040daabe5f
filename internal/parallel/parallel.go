// Package parallel maps a sequence on several goroutines, and keeps its order.
package parallel

import (
	"iter"
	"sync"

	"flightd/internal/fault"
)

// InOrder maps inputs in parallel, at most window ahead, and yields the results in order.
// It ends at the first error, and leaves no goroutine behind.
func InOrder[In, Out any](inputs iter.Seq2[In, error], window int, work func(In) (Out, error)) iter.Seq2[Out, error] {
	return InOrderAdmitting(inputs, window, func(In, bool) (bool, error) { return true, nil }, work)
}

// InOrderAdmitting is InOrder that calls admit before it starts each input. ahead is true while earlier results
// have yet to be yielded. Only then may admit return false, and it is asked again after the next result.
func InOrderAdmitting[In, Out any](inputs iter.Seq2[In, error], window int, admit func(in In, ahead bool) (bool, error),
	work func(In) (Out, error),
) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		p := &pool[In, Out]{work: work, queue: make(chan *task[In, Out], window)}
		defer p.stop()
		yieldFirst := func() bool {
			t := p.finishFirst()
			return yield(t.out, t.err) && t.err == nil
		}
		for input, err := range inputs {
			for admitted := false; !admitted && err == nil; {
				if admitted, err = admit(input, len(p.pending) > 0); !admitted && err == nil && !yieldFirst() {
					return
				}
			}
			if err != nil {
				var none Out
				yield(none, err)
				return
			}
			if p.add(input); len(p.pending) >= window && !yieldFirst() {
				return
			}
		}
		for len(p.pending) > 0 && yieldFirst() {
		}
	}
}

type task[In, Out any] struct {
	in   In
	out  Out
	err  error
	done chan struct{}
}

// pool reuses its goroutines, and the consumer runs tasks too while it waits, because a small task costs less than
// waking a goroutine and growing its stack.
type pool[In, Out any] struct {
	work  func(In) (Out, error)
	queue chan *task[In, Out]
	// pending holds the tasks whose results are not taken yet, in order.
	pending []*task[In, Out]
	started int
	workers sync.WaitGroup
}

func (p *pool[In, Out]) add(input In) {
	t := &task[In, Out]{in: input, done: make(chan struct{})}
	p.pending = append(p.pending, t)
	p.queue <- t
	if len(p.pending) > p.started+1 {
		p.started++
		p.workers.Go(func() {
			for t := range p.queue {
				p.run(t)
			}
		})
	}
}

func (p *pool[In, Out]) run(t *task[In, Out]) {
	defer close(t.done)
	defer fault.Recover(&t.err)
	t.out, t.err = p.work(t.in)
}

func (p *pool[In, Out]) finishFirst() *task[In, Out] {
	first := p.pending[0]
	p.pending[0], p.pending = nil, p.pending[1:]
	for {
		select {
		case <-first.done:
			return first
		default:
		}
		select {
		case <-first.done:
		case t := <-p.queue:
			p.run(t)
		}
	}
}

// stop drops the tasks that have not started, and waits for the rest.
func (p *pool[In, Out]) stop() {
	close(p.queue)
	for range p.queue {
	}
	p.workers.Wait()
}

// Inputs turns a slice into the inputs of InOrder.
func Inputs[T any](values []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}
