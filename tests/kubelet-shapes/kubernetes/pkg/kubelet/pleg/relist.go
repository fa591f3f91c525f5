// Package pleg has the shape of a relist.
package pleg

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/kubelet/container"
)

// GenericPLEG writes to Cache.
type GenericPLEG struct {
	Cache container.Cache
}

// Relist makes one write that is accepted, and one that is refused and deleted.
func (g *GenericPLEG) Relist(kept, refused types.UID) {
	now := time.Unix(1_700_000_000, 123)
	main := &container.Status{
		Name:      "main",
		ID:        container.ContainerID{Type: "containerd", ID: "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"},
		State:     container.States[1],
		StartedAt: time.Unix(1_600_000_000, 456),
	}
	g.Cache.Set(kept, &container.PodStatus{Namespace: "shop", Name: "web", ContainerStatuses: []*container.Status{main}}, nil, now)
	g.Cache.Set(refused, nil, errors.ErrUnsupported, now)
	g.Cache.Delete(refused)
	g.Cache.UpdateTime(now)
}
