package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// slow is the key of the Deployments that have a minReadySeconds, and podLabel comes before each label of their pods.
const slow, podLabel = "slow", "pod "

// outline is what a Deployment's keys are made from. Each change of its status is decoded so.
type outline struct {
	Spec struct {
		MinReadySeconds int `json:"minReadySeconds"`
		Template        struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
		} `json:"template"`
	} `json:"spec"`
}

var deploymentsIndex = NewIndex(Kind[outline](Deployments), func(d *outline) (keys []string) {
	if d.Spec.MinReadySeconds > 0 {
		keys = append(keys, slow)
	}
	for label, value := range d.Spec.Template.Metadata.Labels {
		keys = append(keys, podLabel+labelKey(label, value))
	}
	return keys
})

var wholeDeployments = Whole(Deployments)

// deploymentsWith returns at least those that have all of some keys. They are shared, so nobody may change one.
func (c *Cluster) deploymentsWith(ctx context.Context, namespace string, keys ...string) ([]*appsv1.Deployment, error) {
	deployments := Deployments.In(c, namespace)
	if from := deployments.informer(); from.usable() {
		return wholeDeployments.ofAll(from.among(deploymentsIndex.prefixed(keys)...), nil)
	}
	return deployments.List(ctx, "")
}

// DeploymentsOf returns at least the Deployments whose pods a selector picks, as the informer last saw them. Nobody may change one.
func (c *Cluster) DeploymentsOf(ctx context.Context, namespace string, pods labels.Selector) ([]*appsv1.Deployment, error) {
	keys := keysIn(pods)
	for i := range keys {
		keys[i] = podLabel + keys[i]
	}
	return c.deploymentsWith(ctx, namespace, keys...)
}
