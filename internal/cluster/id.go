package cluster

import "regexp"

var idShape = regexp.MustCompile(`^c[a-z0-9]{10}$`)

// IsID reports whether [NewID] could have returned a text. An id that was read from a tag or a label goes into names and commands.
func IsID(text string) bool { return idShape.MatchString(text) }
