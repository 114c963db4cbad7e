package watcher

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	firstRetry = 50 * time.Millisecond
	// longestRewatch is the longest pause between two attempts to watch.
	longestRewatch = 10 * time.Second
)

// feed selects objects to watch. It is no informer: only metadata is sent, and nothing is kept.
type feed struct {
	kind           schema.GroupVersionKind
	namespace      string
	labels, fields string
}

func byName(kind schema.GroupVersionKind, namespace, name string) feed {
	return feed{kind: kind, namespace: namespace, fields: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// change is one object's new version. The zero value says that any object may have changed unseen.
type change struct {
	name, version string
	// gone also holds for an object that has only left the feed.
	gone bool
}

// follow watches until ctx ends. Each attempt begins with the zero change.
func (f feed) follow(ctx context.Context, client *kube.Client, logger *slog.Logger, notify func(change)) {
	for failures := 0; ; failures++ {
		began := time.Now()
		version, err := f.version(ctx, client)
		notify(change{})
		if err == nil {
			err = f.watch(ctx, client, version, notify)
		}
		if time.Since(began) > longestRewatch {
			failures = 0
		}
		if kube.Sleep(ctx, doubled(firstRetry, failures, longestRewatch)) != nil {
			return
		}
		if err != nil {
			logger.DebugContext(ctx, "a watch failed, and starts again", "kind", f.kind.Kind, "error", err)
		}
	}
}

// version returns the present moment, from which a watch misses nothing.
func (f feed) version(ctx context.Context, client *kube.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	mapping, err := client.Mapping(ctx, f.kind)
	if err != nil {
		return "", err
	}
	list, err := client.Metadata.Resource(mapping.Resource).Namespace(f.namespace).
		List(ctx, metav1.ListOptions{LabelSelector: f.labels, FieldSelector: f.fields, Limit: 1})
	if err != nil {
		return "", err
	}
	return list.ResourceVersion, nil
}

func (f feed) watch(ctx context.Context, client *kube.Client, version string, notify func(change)) error {
	mapping, err := client.Mapping(ctx, f.kind)
	if err != nil {
		return err
	}
	events, err := client.Metadata.Resource(mapping.Resource).Namespace(f.namespace).
		Watch(ctx, metav1.ListOptions{LabelSelector: f.labels, FieldSelector: f.fields, ResourceVersion: version})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if object, ok := event.Object.(metav1.Object); ok {
			notify(change{name: object.GetName(), version: object.GetResourceVersion(), gone: event.Type == watch.Deleted})
		}
	}
	return nil
}
