// Package container has the shape of the PLEG's cache.
package container

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// State is one of States.
type State string

// States are the constants that the agent looks for.
var States = []State{"created", "running", "exited", "unknown"}

// ContainerID has its ID second, so that an offset is not zero by luck.
type ContainerID struct {
	Type, ID string
}

// Status is one container.
type Status struct {
	Name                             string
	ID                               ContainerID
	State                            State
	CreatedAt, StartedAt, FinishedAt time.Time
}

// PodStatus is one entry.
type PodStatus struct {
	Namespace, Name   string
	ContainerStatuses []*Status
}

// Cache has the signatures that the agent checks.
type Cache interface {
	Set(types.UID, *PodStatus, error, time.Time) bool
	GetNewerThan(types.UID, time.Time) (*PodStatus, error)
	Delete(types.UID)
	UpdateTime(time.Time)
}

type cache struct {
	entries sync.Map
	updated time.Time
}

// New returns an empty cache.
func New() Cache {
	return &cache{}
}

// Set refuses an entry that comes with an error, so that both results are seen.
func (c *cache) Set(uid types.UID, status *PodStatus, err error, _ time.Time) bool {
	if err != nil {
		return false
	}
	c.entries.Store(uid, status)
	return true
}

func (c *cache) GetNewerThan(uid types.UID, _ time.Time) (*PodStatus, error) {
	entry, _ := c.entries.Load(uid)
	status, _ := entry.(*PodStatus)
	return status, nil
}

func (c *cache) Delete(uid types.UID) {
	c.entries.Delete(uid)
}

func (c *cache) UpdateTime(now time.Time) {
	c.updated = now
}
