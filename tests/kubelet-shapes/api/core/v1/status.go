// Package v1 holds the API's side of a pod.
package v1

// PodStatus has an array, so Go passes it on the stack, as it does the real one.
type PodStatus struct {
	Filler [12]uint64
}
