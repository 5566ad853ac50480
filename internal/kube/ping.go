package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Ping makes the cheapest request that any account may, with the credentials and on the connection that the informers have.
func (c *Cluster) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	err := c.rest.Get().AbsPath("/version").Do(ctx).Error()
	if apierrors.IsForbidden(err) { // That is an answer too.
		return nil
	}
	return c.Fault("asking the cluster for its version", err)
}
