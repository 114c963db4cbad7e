package lifecycle

import "slices"

func lastOf[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }

// without returns a copy that lacks the items that match.
func without[S ~[]T, T any](items S, matches func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), matches)
}

// orEmpty makes JSON say [] instead of null.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func union[T comparable](items, more []T) []T {
	if len(more) == 0 {
		return items
	}
	// A destroy's report may have thousands.
	have := map[T]bool{}
	for _, item := range items {
		have[item] = true
	}
	for _, item := range more {
		if !have[item] {
			items, have[item] = append(items, item), true
		}
	}
	return items
}
