// Package types holds what the other packages share.
package types

// UID names a pod.
type UID string
