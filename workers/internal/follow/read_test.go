package follow

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/model"
)

func TestACacheThatLacksAnEarlierJobsWriteIsNotBelieved(t *testing.T) {
	meta := func(uid types.UID, version string, owner []metav1.OwnerReference) metav1.ObjectMeta {
		return metav1.ObjectMeta{UID: uid, ResourceVersion: version, OwnerReferences: owner}
	}
	inRollout := func() *pass {
		p := &pass{order: model.FollowOrder{Name: "shop"}, deployment: &controller{ObjectMeta: meta("deployment", "10", nil)}}
		p.revisions = []*revision{{ObjectMeta: meta("revision", "11", nil)}}
		ours := ownedBy(revisions.Name, p.revisions[0].ObjectMeta)
		p.sets = []*controller{{ObjectMeta: meta("canary", "12", ours)}}
		p.services = []*corev1.Service{{ObjectMeta: meta("stable", "13", nil)}, {ObjectMeta: meta("own", "14", ours)}}
		p.services[0].Annotations = map[string]string{narrowedKey: "shop"}
		return p
	}
	left := inRollout().revisionsLeft()
	for name, lag := range map[string]func(*pass){
		"an older Deployment":        func(p *pass) { p.deployment.ResourceVersion = "9" },
		"no canary yet":              func(p *pass) { p.sets = nil },
		"a Service not yet narrow":   func(p *pass) { p.services[0].Annotations = nil },
		"a Service on the old front": func(p *pass) { p.services[0].ResourceVersion = "8" },
		"a revision that is deleted": func(p *pass) { p.revisions = append(p.revisions, &revision{ObjectMeta: meta("deleted", "3", nil)}) },
	} {
		p := inRollout()
		if lag(p); p.reaches(left) {
			t.Errorf("a cache with %s is believed", name)
		}
		if older := name == "an older Deployment" || name == "a Service on the old front"; p.trails(left) != older {
			t.Errorf("a cache with %s is waited for: %v", name, !older)
		}
		if missing := name == "no canary yet" || name == "a Service not yet narrow"; p.lacks(left) != missing {
			t.Errorf("a reading with %s is taken to lack an object: %v", name, !missing)
		}
	}
	later := inRollout()
	if later.sets[0].ResourceVersion = "100"; !later.reaches(left) {
		t.Error("a cache with a later status is not believed")
	}
}
