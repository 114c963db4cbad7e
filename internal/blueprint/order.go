package blueprint

import "slices"

// State is how far a node has come. Its numbers are stored.
type State int

// The states.
const (
	Waiting State = iota
	Running
	Done
	// Undone has failed, or was never started.
	Undone
)

// Ended reports whether nothing more will happen.
func (s State) Ended() bool { return s == Done || s == Undone }

// Node is a place in a graph: a step in a blueprint, or an addon in a pass.
type Node struct {
	// After holds the indexes of the earlier nodes that must be done first, so no cycle can be written.
	After []int `json:"after,omitempty"`
	State State `json:"state,omitempty"`
}

// Gate says what a node waits for.
type Gate struct {
	// Decided is true once every node before it has ended.
	Decided bool
	// Blocker is the index of the first of those that is undone, or -1.
	Blocker int
}

// Open reports whether the node may start.
func (g Gate) Open() bool { return g.Decided && g.Blocker < 0 }

// Gate is the one rule of order: a node starts once all before it are done, and a failure holds up only what comes after it.
func (n Node) Gate(stateOf func(index int) State) Gate {
	gate := Gate{Decided: !slices.ContainsFunc(n.After, func(before int) bool { return !stateOf(before).Ended() }), Blocker: -1}
	if at := slices.IndexFunc(n.After, func(before int) bool { return stateOf(before) == Undone }); at >= 0 {
		gate.Blocker = n.After[at]
	}
	return gate
}
