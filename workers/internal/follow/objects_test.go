package follow

import (
	"encoding/json"
	"testing"
)

func TestATemplateIsLabelledByItsAnnotationOrItsTags(t *testing.T) {
	for spec, want := range map[string]string{
		`"spec":{"containers":[{"image":"registry.test:5000/shop"}]}`:                                                  "latest",
		`"spec":{"containers":[{"image":"shop:v2@sha256:0123456789abcdef"}],"initContainers":[{"image":"busybox:1"}]}`: "v2",
		`"spec":{"containers":[{"image":"shop@sha256:0123456789abcdef"}]}`:                                             "0123456789ab",
		`"spec":{"containers":[{"image":"shop:v2"},{"image":"worker:v2"},{"image":"proxy:1.27"}]}`:                     "v2-1.27",
		`"metadata":{"annotations":{"tidegate.io/version":"autumn"}},"spec":{"containers":[{"image":"shop:v2"}]}`:      "autumn",
	} {
		var deployment controller
		if err := json.Unmarshal([]byte(`{"spec":{"template":{`+spec+`}}}`), &deployment); err != nil {
			t.Fatal(err)
		}
		if got := deployment.describe().Label; got != want {
			t.Errorf("%s is labelled %q, not %q", spec, got, want)
		}
	}
}

func TestACopyOfAControllerIsEqualAndSharesNothingThatCanChange(t *testing.T) {
	var original controller
	if err := json.Unmarshal([]byte(`{"metadata": {"labels": {"a": "b"}}, "status": {"conditions": [{"type": "a"}]}, "spec": {"replicas": 2, "paused": true,
		"strategy": {"rollingUpdate": {}}, "selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": {}}}}`), &original); err != nil {
		t.Fatal(err)
	}
	before, copied := string(encode(original)), original.DeepCopy()
	if got := string(encode(copied)); got != before {
		t.Errorf("the copy of %s is %s", before, got)
	}
	copied.Labels["a"], copied.Spec.Selector.MatchLabels["a"], copied.Spec.Template.Metadata.Labels["a"], copied.Status.Conditions[0].Type = "c", "c", "c", "c"
	if after := string(encode(original)); after != before {
		t.Errorf("the original became %s", after)
	}
}
