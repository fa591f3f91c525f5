// Package kubelet has the shape of the pod workers.
package kubelet

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/kubelet/container"
)

type podWorkers struct {
	cache container.Cache
	done  []types.UID
}

// StartWorker starts a goroutine that syncs the pod at each update, until the channel is closed.
func StartWorker(cache container.Cache, uid types.UID, updates <-chan struct{}) {
	(&podWorkers{cache: cache}).UpdatePod(uid, updates)
}

func (p *podWorkers) UpdatePod(uid types.UID, updates <-chan struct{}) {
	go func() {
		p.podWorkerLoop(uid, updates)
	}()
}

func (p *podWorkers) podWorkerLoop(uid types.UID, updates <-chan struct{}) {
	for waitFor(updates) {
		_, err := p.cache.GetNewerThan(uid, time.Time{})
		p.completeWork(uid, false, err)
	}
	p.completeTerminated(uid)
}

func waitFor(updates <-chan struct{}) bool {
	_, isOpen := <-updates
	return isOpen
}

func (p *podWorkers) completeWork(uid types.UID, _ bool, _ error) {
	p.done = append(p.done, uid)
}

func (p *podWorkers) completeTerminated(uid types.UID) {
	p.done = append(p.done, uid)
}
