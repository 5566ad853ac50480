package rollout

// DefaultEnvironment stands for the default environment in a request. No Environment can have that name.
const DefaultEnvironment = "default"

// Policy is a strategy and checks that apps share. It replaces an earlier one of the same name, and what was accepted before
// goes on as it was. A rollout under it cannot have another strategy, or another check under the name of one of these.
type Policy struct {
	// Name is a label.
	Name string `json:"name"`
	// Parameters are the defaults of `${param.NAME}`. They apply in the policy's checks and in the apps' texts.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Strategy says how fast traffic moves. Its `waves` count as far as they name the rollout's locations, and capacities only
	// with a workload.
	Strategy Strategy `json:"strategy,omitzero"`
	// Checks are what every version must pass. They come ahead of the app's own. One with no `route` measures the rollout's first.
	Checks []Check `json:"checks,omitempty"`
}

// Environment is some locations in which each app has its own line of versions. It replaces an earlier one of the same name.
// The locations that are in none form the default environment, whose name is "" in what Tidegate says.
type Environment struct {
	// Name is a label other than `default`.
	Name string `json:"name"`
	// Locations are its Locations, which can be in no other Environment. There may be 1,000, and their order decides a Ship's
	// automatic waves.
	Locations []string `json:"locations"`
	// Policies are the Policies that rollouts here must choose from. The first of up to 32 is the default. With none, a rollout
	// may name any, or none.
	Policies []string `json:"policies,omitempty"`
	// After names the environment in which a version must complete first. These cannot form a cycle.
	After string `json:"after,omitempty"`
	// Approval waits for an approval before the first wave.
	Approval bool `json:"approval,omitempty"`
	// Protected lets only approvers and admins give traffic out of turn. That includes a rollout with no steps. Only an admin,
	// through the API, may change or delete such an Environment, any that comes before it, or a Policy that it lists.
	Protected bool `json:"protected,omitempty"`
}
