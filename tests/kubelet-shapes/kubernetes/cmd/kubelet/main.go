// This is no kubelet. Its functions have the names and signatures that the agent probes, and pass known values, so that
// the agent's reading of registers and stacks can be checked on a CPU for which no package has a kubelet.
package main

import (
	"fmt"
	"time"

	"k8s.io/kubernetes/pkg/kubelet"
	"k8s.io/kubernetes/pkg/kubelet/container"
	"k8s.io/kubernetes/pkg/kubelet/pleg"
	"k8s.io/kubernetes/pkg/kubelet/status"
)

func main() {
	cache, updates := container.New(), make(chan struct{})
	// Printing through a pointer keeps a type's description in the binary.
	fmt.Printf("%T %T %T %T %T\n", &cache, &container.PodStatus{}, &container.Status{}, &container.ContainerID{}, &time.Time{})
	kubelet.StartWorker(cache, "other", make(chan struct{}))
	kubelet.StartWorker(cache, "kept", updates)
	for range time.Tick(time.Second) {
		(&pleg.GenericPLEG{Cache: cache}).Relist("kept", "refused")
		updates <- struct{}{}
		status.Reconcile("kept", 77)
	}
}
