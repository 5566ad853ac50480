# Tells Argo CD the health of a Deployment that Tidegate follows, which is always paused:
#   kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
# It replaces Argo CD's own check for every Deployment, so it also judges those that Tidegate does not follow.
data:
  resource.customizations.health.apps_Deployment: |
    local notes, status = obj.metadata.annotations or {}, obj.status or {}
    local function is(health, message) return {status = health, message = message} end
    local phase = notes["tidegate.io/phase"]
    if phase ~= nil and tonumber(notes["tidegate.io/observed-generation"]) ~= obj.metadata.generation then
      return is("Progressing", "Waiting for Tidegate")
    elseif phase ~= nil and phase ~= "Serving" then
      return is(({Paused = "Suspended", Blocked = "Degraded", Rejected = "Degraded"})[phase] or "Progressing", notes["tidegate.io/message"])
    elseif phase == nil and obj.spec.paused then
      return is("Suspended", "The Deployment is paused")
    end
    for _, condition in ipairs(status.conditions or {}) do
      if condition.reason == "ProgressDeadlineExceeded" then return is("Degraded", condition.message) end
    end
    local wanted, updated = obj.spec.replicas or 1, status.updatedReplicas or 0
    if (status.observedGeneration or 0) < obj.metadata.generation or updated < wanted
      or (status.replicas or 0) > updated or (status.availableReplicas or 0) < updated then
      return is("Progressing", "Waiting for pods")
    end
    return is("Healthy", notes["tidegate.io/message"])
