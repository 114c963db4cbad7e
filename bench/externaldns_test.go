package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/test/harness"
)

var externalDNS = flag.String("external-dns", "", "the `path` of ExternalDNS, for BenchmarkServiceToRecord")

// BenchmarkServiceToRecord has Slipway and the real ExternalDNS keep a zone each, from one cluster's Services.
func BenchmarkServiceToRecord(b *testing.B) {
	if *externalDNS == "" {
		b.Skip("it needs -external-dns")
	}
	w := harness.New(b)
	w.StartWorker("")
	ours, theirs, owner := w.HostedZone("example.com"), w.HostedZone("example.net"), ownersCluster(w)
	importWith(w, "dns: {zones: [example.com]}")
	w.AwaitController("bench", api.ControllerDNS, true, "")
	// The environment points it at the sandbox. Its pause between two events is 5 s by default.
	peer := w.Command(b.Context(), *externalDNS, "--kubeconfig", owner.Kubeconfig, "--source=service", "--provider=aws", "--domain-filter=example.net",
		"--events", "--min-event-sync-interval=1ms", "--aws-batch-change-interval=1ms", "--metrics-address=127.0.0.1:0", "--txt-owner-id=bench", "--annotation-prefix=external-dns.kubernetes.io/")
	require.NoError(b, peer.Start())
	b.Cleanup(func() { _ = peer.Wait() }) // It is killed as the benchmark ends.
	measure := func(zone, domain string) float64 {
		times := make([]float64, 11)
		for i := range times {
			name, start := fmt.Sprintf("web-%d.%s", i, domain), time.Now()
			harness.Must(owner.CoreV1().Services("default").Create(w.Context(), &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "web-", Annotations: map[string]string{"external-dns.kubernetes.io/hostname": name}},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "shop.example.org"},
			}, metav1.CreateOptions{}))(b)
			times[i] = timeUntil(w, start, func() bool { return w.Records(zone)[name+" CNAME"] != "" }).Seconds()
		}
		return median(times)
	}
	byPeer := measure(theirs, "example.net")
	note(b, "A new Service to its record by ExternalDNS, p50", seconds(byPeer))
	atMost(b, "By Slipway", seconds(measure(ours, "example.com")), byPeer)
}
