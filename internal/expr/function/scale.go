package function

// The digits after the point of microseconds and of nanoseconds.
const (
	MicroScale = 6
	NanoScale  = 9
)
