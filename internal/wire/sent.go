package wire

import "google.golang.org/grpc/mem"

// OnSent returns an empty buffer to end a message with. It calls sent once gRPC has sent or dropped the message, and
// all other references are freed. gRPC does not report a send, but it does return sent buffers to their pool.
func OnSent(sent func()) mem.Buffer { return mem.NewBuffer(&emptyBuffer, callbackPool(sent)) }

var emptyBuffer = make([]byte, 0, 4<<10) // gRPC returns no buffer of a smaller capacity to its pool.

type callbackPool func()

func (callbackPool) Get(int) *[]byte { return &emptyBuffer }
func (p callbackPool) Put(*[]byte)   { p() }

// sentMessage is the latest message that gRPC has accepted, and what waits for it to be sent.
type sentMessage struct {
	// end is the message's OnSent buffer. The writer's reference to it keeps waiting from being called while it may grow.
	end     mem.Buffer
	waiting []func()
}

func newSentMessage() *sentMessage {
	m := &sentMessage{}
	m.end = OnSent(func() {
		for _, release := range m.waiting {
			release()
		}
	})
	m.end.Ref()
	return m
}

// free gives up the writer's reference. m may be nil.
func (m *sentMessage) free() {
	if m != nil {
		m.end.Free()
	}
}

// AfterSent calls release, on any goroutine, once gRPC is done with the batches written so far, of which there must be one.
// Their memory may then change. If the call fails, release may never be called.
func (w *Writer) AfterSent(release func()) {
	w.sender.last.waiting = append(w.sender.last.waiting, release)
}
