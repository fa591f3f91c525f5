// Package status has the shape of a reconcile.
package status

import (
	"fmt"
	"io"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

type versionedPodStatus struct {
	status  v1.PodStatus
	version uint64
}

type manager struct{}

// Reconcile finds that the pod differs, and syncs that version of its status.
func Reconcile(uid types.UID, version uint64) {
	m, known := &manager{}, versionedPodStatus{version: version}
	if m.needsReconcile(uid, known.status) {
		m.syncPod(uid, known)
	}
}

// Printing through a pointer keeps a type's description in the binary.
func (m *manager) needsReconcile(uid types.UID, status v1.PodStatus) bool {
	printed, _ := fmt.Fprint(io.Discard, uid, &status)
	return printed > 0
}

func (m *manager) syncPod(uid types.UID, status versionedPodStatus) {
	fmt.Fprint(io.Discard, uid, &status)
}
