package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	nodefast "sigs.k8s.io/kwok/kustomize/stage/node/fast"
	podfast "sigs.k8s.io/kwok/kustomize/stage/pod/fast"
	"sigs.k8s.io/kwok/pkg/apis/internalversion"
	kwokconfig "sigs.k8s.io/kwok/pkg/config"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
	kwoklog "sigs.k8s.io/kwok/pkg/log"
)

// MissingImage is the part of an image's name that keeps its pod in ImagePullBackOff.
const MissingImage = "does-not-exist"

// startKubelets runs KWOK, which reports nodes and pods as Ready without running anything.
func (c *Cluster) startKubelets(ctx context.Context) error {
	stages, err := kubeletStages()
	if err != nil {
		return err
	}
	log, err := c.logFile("kwok")
	if err != nil {
		return err
	}
	controller, err := controllers.NewController(controllers.Config{
		Clock:                     clock.RealClock{},
		TypedClient:               c.client,
		RESTClient:                c.client.Discovery().RESTClient(),
		ManageAllNodes:            true,
		CIDR:                      "100.64.0.1/16",
		NodeIP:                    "100.65.0.1",
		LocalStages:               stages,
		PodPlayStageParallelism:   4,
		NodePlayStageParallelism:  2,
		PodsOnNodeSyncParallelism: 1,
		FuncMap:                   map[string]any{"WaitingStatus": c.waitingStatus},
	})
	if err != nil {
		return fmt.Errorf("configuring KWOK: %w", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c.onStop(cancel)
	c.onStop(c.opts.Holds.join(c))
	if c.opts.Bare {
		go c.sendHeartbeats(ctx)
	}
	if err := controller.Start(kwoklog.NewContext(ctx, kwoklog.NewLogger(log, kwoklog.LevelWarn))); err != nil {
		return fmt.Errorf("starting KWOK: %w", err)
	}
	return nil
}

// kubeletStages returns KWOK's own stages, less the nodes and pods that must stay unready.
func kubeletStages() (map[internalversion.StageResourceRef][]*internalversion.Stage, error) {
	const selector = "matchExpressions:\n"
	nodeReady := strings.Replace(nodefast.DefaultNodeInit, selector,
		selector+`    - {key: '.metadata.annotations["`+noNetwork+`"]', operator: DoesNotExist}`+"\n", 1)
	const template = "statusTemplate: |\n"
	podReady := strings.Replace(podfast.DefaultPodReady, template,
		template+"      {{ with WaitingStatus . }}{{ . }}{{ else }}\n", 1) + "      {{ end }}\n"
	// A pod that starts again keeps its address. KWOK would add a second one, which the API server refuses.
	podReady = strings.Replace(podReady, "{{ with $podIPs }}", "{{ with and (not .status.podIP) $podIPs }}", 1)

	stages := map[internalversion.StageResourceRef][]*internalversion.Stage{}
	for _, text := range []string{nodeReady, podReady, podfast.DefaultPodComplete, podfast.DefaultPodDelete} {
		stage, err := kwokconfig.UnmarshalWithType[*internalversion.Stage](text)
		if err != nil {
			return nil, fmt.Errorf("reading a KWOK stage: %w", err)
		}
		stages[stage.Spec.ResourceRef] = append(stages[stage.Spec.ResourceRef], stage)
	}
	return stages, nil
}

// waitingStatus returns the status of a pod that may not start, and nothing for one that may.
// It has no timestamps, or each patch would cause the next.
func (c *Cluster) waitingStatus(object map[string]any) (string, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return "", err
	}
	var pod corev1.Pod
	if err := json.Unmarshal(data, &pod); err != nil {
		return "", err
	}
	missing := func(container corev1.Container) bool { return strings.Contains(container.Image, MissingImage) }
	if !slices.ContainsFunc(pod.Spec.Containers, missing) && !c.opts.Holds.matches(c, pod.Labels) {
		return "", nil
	}
	status := corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		{Type: corev1.ContainersReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady"},
		{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady"},
	}}
	for _, container := range pod.Spec.Containers {
		waiting := &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		if missing(container) {
			waiting.Reason, waiting.Message = "ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", container.Image)
		}
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: corev1.ContainerState{Waiting: waiting},
		})
	}
	text, err := json.Marshal(status)
	return string(text), err
}
