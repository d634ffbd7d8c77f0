# A vault in Kong, so that {vault://team-a/db-password} reads Kong's variable TEAM_A_DB_PASSWORD.
apiVersion: chary.dev/v1alpha1
kind: GatewayConnection
metadata:
  name: kong
spec:
  type: Kong
  url: http://kong-admin.kong.svc:8001
  ownerId: demo
---
apiVersion: chary.dev/v1alpha1
kind: Vault
metadata:
  name: team-a
spec:
  connectionRef: {name: kong}
  backend: env
  config: {prefix: TEAM_A_}
  description: Secrets of team A
