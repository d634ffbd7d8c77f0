# The application "shop" may call the API "orders" of a WSO2 gateway, 1,000 times a minute.
apiVersion: v1
kind: Secret
metadata: {name: wso2-login, namespace: demo}
stringData: {username: admin, password: change-me}
---
apiVersion: chary.dev/v1alpha1
kind: GatewayConnection
metadata: {name: wso2}
spec:
  type: WSO2
  url: http://127.0.0.1:9090
  ownerId: sandbox
  credentialsSecretRef: {namespace: demo, name: wso2-login}
  allowedNamespaces:
    from: Selector
    selector: {matchLabels: {kubernetes.io/metadata.name: demo}}
---
apiVersion: chary.dev/v1alpha1
kind: SubscriptionPlan
metadata: {name: gold, namespace: demo}
spec:
  connectionRef: {name: wso2}
  planName: Gold
  throttleLimitCount: 1000
  throttleLimitUnit: Min
---
apiVersion: v1
kind: Secret
metadata: {name: shop, namespace: demo}
stringData: {token: first-example-token}
---
apiVersion: chary.dev/v1alpha1
kind: Subscription
metadata: {name: shop, namespace: demo}
spec:
  connectionRef: {name: wso2}
  apiId: orders
  applicationId: shop
  externalRefId: shop-orders # leave this out on a v1.2 gateway, which picks ids itself
  planRef: {name: gold}
  subscriptionToken:
    valueFrom: {name: shop, key: token}
