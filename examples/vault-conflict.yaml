# A second Vault for the prefix of vault.yaml. The webhook refuses it. Without the webhook it reports
# a Conflict, and takes over once the holder is gone.
apiVersion: chary.dev/v1alpha1
kind: Vault
metadata:
  name: team-b
spec:
  connectionRef: {name: kong}
  prefix: team-a
  backend: env
  config: {prefix: TEAM_B_}
