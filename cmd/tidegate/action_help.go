package main

import "github.com/tidegate/tidegate/rollout"

// actionDetails follow an action's one-line summary in its help.
var actionDetails = map[rollout.Action]string{
	rollout.ActionPause: `Its checks go on running. A move to weights is paused too.`,
	rollout.ActionResume: `A paused move to weights goes on too. Under weights that are not paused,
it returns the versions to their plans.`,
	rollout.ActionAbort: `It also stops a Ship that waits. With several locations it sends a request
for each, and exits 1 if any is refused.`,
	rollout.ActionRetry: `It also reopens a Ship that failed.`,
	rollout.ActionApprove: `It is refused during a pause, and if --version, --wave, --step or --ship
is not that of the gate.`,
	rollout.ActionPromote: `It does not pass a freeze either.`,
	rollout.ActionRollback: `By default, each location goes back to the version that served there before.
With several locations it sends a request for each, and exits 1 if any is refused.`,
	rollout.ActionKill: `Its routes are taken down, and then its workloads are removed. --location
is refused while a rollout is going forward there. An app that follows a
Deployment cannot be killed.`,
	rollout.ActionRelease: `Workloads stay too. It is refused in mid-rollout.

It prints what each router's own configuration must say to keep serving without
Tidegate. Put that in before the router is next reloaded or its manifests are
applied. With -o json it is the answer's "handover". With --nats none is printed.

A followed Deployment is put back as Git describes it, after the answer.`,
	rollout.ActionOverride: `With --policy, a waiting or failed Ship goes straight into its environment, past
the policies, "after" and the gate, but not past a freeze. If there is no such
Ship, the next version sent there within an hour passes, or only --version.`,
}
