# A health check for every Chary kind. Merge it into Argo CD's ConfigMap:
#   kubectl patch configmap/argocd-cm -n argocd --type merge --patch-file argocd-cm.yaml
# That replaces the key `resource.customizations`, which alone takes a wildcard. If you use it, add this entry by hand.
data:
  resource.customizations: |
    "chary.dev/*":
      health.lua: |
        if obj.kind == "PlanRecord" or obj.kind == "BoundSchema" or obj.kind == "ApprovalPolicy" then
          return {status = "Healthy"}
        end
        local status = obj.status or {}
        if status.observedGeneration ~= obj.metadata.generation then
          return {status = "Progressing", message = "Chary has not reported on this generation yet"}
        end
        local conditions = {}
        for _, condition in ipairs(status.conditions or {}) do
          conditions[condition.type] = condition
        end
        local ready, upToDate = conditions.Ready or {}, conditions.UpToDate or {}
        -- Suspended holds up later sync waves. So it must not stand for what only another commit can end.
        if ready.reason == "ReconcilePaused" then
          return {status = "Healthy", message = ready.message}
        elseif ready.reason == "ApprovalRequired" then
          return {status = "Suspended", message = ready.message}
        elseif conditions.Stalled ~= nil then
          return {status = "Degraded", message = ready.message}
        elseif ready.status ~= "True" then
          return {status = "Progressing", message = ready.message}
        elseif status.plan ~= nil then
          return {status = "Healthy", message = upToDate.message}
        end
        return {status = "Healthy", message = ready.message}
