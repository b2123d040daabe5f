package role

import (
	"time"

	"flightd/internal/metrics"
)

// Status is the outcome of the action role.
type Status struct {
	Role Role `json:"role"`
	// Serving says that the server answers reads and, if it is the primary, takes writes.
	Serving bool `json:"serving"`
	// Store is the same on all servers of a store. It is empty while the store has no log.
	Store   string `json:"store,omitempty"`
	Primary string `json:"primary,omitempty"`
	Epoch   uint64 `json:"epoch"`
	// LagSeconds bounds the age of the commits that a follower lacks.
	LagSeconds float64 `json:"lag_seconds"`
}

// Status does no I/O.
func (n *Node) Status() Status {
	s, at := n.state.Load(), n.manifest.Position()
	status := Status{Role: n.role(s), Serving: n.inTouch(s), Store: at.Log, Primary: n.primaryURL(s), Epoch: at.Epoch}
	if !n.manifest.HasLog() {
		status.Store = n.manifest.Identity().Name
	} else if status.Role != Primary {
		status.LagSeconds = n.lag(s).Round(time.Millisecond).Seconds()
	}
	return status
}

// Gauges reports the status to a scrape of the metrics.
func (n *Node) Gauges(report metrics.Report) {
	status, number := n.Status(), map[bool]float64{true: 1}
	for _, role := range []Role{Primary, Standby, Replica} {
		report("role", "1 for the server's present role.", number[role == status.Role], map[string]string{"role": string(role)})
	}
	report("serving", "1 unless the server has lost touch with its store.", number[status.Serving], nil)
	report("epoch", "Take-overs of the store.", float64(status.Epoch), nil)
	report("lag_seconds", "Time since a follower last read the log to its end.", status.LagSeconds, nil)
}

func (n *Node) role(s *state) Role {
	switch {
	case s.leading && n.manifest.Primary() == nil:
		return Primary
	case n.options.Role == Replica:
		return Replica
	}
	return Standby
}

// primaryURL is empty if the primary is unknown. A server that was just deposed still finds itself in its log.
func (n *Node) primaryURL(s *state) string {
	at := n.manifest.Position()
	if at.SteppedDown || n.role(s) != Primary && at.Primary.Address == n.options.Address {
		return ""
	}
	return at.Primary.Address
}
