# Written by `cargo xtask generate` from crates/chary-api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: exposures.chary.dev
spec:
  group: chary.dev
  names:
    categories:
    - chary
    kind: Exposure
    plural: exposures
    shortNames:
    - chexp
    singular: exposure
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.endpoint
      name: Endpoint
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='UpToDate')].status
      name: UpToDate
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Service at a public hostname, with its NetworkPolicy, health and URLs.
        properties:
          spec:
            description: The Service, and how it is published.
            properties:
              approval:
                default: Automatic
                description: >-
                  With `Required`, every change waits until the annotation `chary.dev/approve` is
                  set to the plan's id.
                enum:
                - Automatic
                - Required
                type: string
              basePath:
                description: >-
                  The base path of the Service's API, such as `/v3`. Chary appends it to the
                  derived URLs.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: "may hold only letters, digits, -/._~!$&'()*+,;=:@ and %XX: no query, fragment or space"
                  rule: self.matches("^([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$")
                - message: must not hold //, %2F, or a segment that is . or ..
                  rule: "!self.matches('//|%2[fF]|(^|/)[.][.]?(/|$)')"
                - message: must have at most 1024 characters, with its leading slash
                  rule: self.startsWith('/') || size(self) < 1024
              configMapName:
                description: >-
                  The name of a ConfigMap to write in the Exposure's namespace, with `PUBLIC_URL`
                  and `INTERNAL_URL`.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              deletionPolicy:
                description: |-
                  What happens to a target when this resource is deleted. The default is `DeleteIfCreated`, but `Delete` for an
                  Exposure or Subscription and `Retain` for an APIBinding.
                enum:
                - DeleteIfCreated
                - Delete
                - Retain
                - null
                nullable: true
                type: string
              gateway:
                description: >-
                  Creates an HTTPRoute with the Exposure's name. Removing this field deletes the
                  route.
                nullable: true
                properties:
                  aliases:
                    description: >-
                      More hostnames for the route, which may start with `*.`. The derived URLs still
                      use `hostname`.
                    items:
                      maxLength: 253
                      pattern: >-
                        ^(\*\.)?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                    maxItems: 15
                    type: array
                    x-kubernetes-validations:
                    - message: must be DNS names, not IP addresses
                      rule: self.all(alias, !alias.matches('(^|[.])[0-9]+$'))
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the route. Annotations set by others are kept.
                    type: object
                    x-kubernetes-map-type: atomic
                  filters:
                    description: HTTPRoute filters. The filters for `stripPath` are added after these.
                    items:
                      properties:
                        cors:
                          description: Makes the Gateway handle cross-origin (CORS) requests.
                          nullable: true
                          properties:
                            allowCredentials:
                              description: Whether a request may carry credentials.
                              nullable: true
                              type: boolean
                            allowHeaders:
                              description: The allowed request headers, or `*`.
                              items:
                                type: string
                              maxItems: 64
                              type: array
                            allowMethods:
                              description: The allowed methods, or `*`.
                              items:
                                type: string
                              maxItems: 9
                              type: array
                            allowOrigins:
                              description: The allowed origins, such as `https://*.example.com`, or `*`.
                              items:
                                type: string
                              maxItems: 64
                              type: array
                            exposeHeaders:
                              description: The response headers that scripts may read.
                              items:
                                type: string
                              maxItems: 64
                              type: array
                            maxAge:
                              default: 5
                              description: How many seconds a browser may cache a preflight response.
                              format: int32
                              minimum: 1.0
                              type: integer
                          type: object
                        extensionRef:
                          description: >-
                            A filter resource specific to the Gateway's implementation, in the Exposure's
                            namespace.
                          nullable: true
                          properties:
                            group:
                              description: The filter's API group, such as `traefik.io`.
                              maxLength: 253
                              type: string
                            kind:
                              description: The filter's kind, such as `Middleware`.
                              maxLength: 63
                              minLength: 1
                              type: string
                            name:
                              description: The filter's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - group
                          - kind
                          - name
                          type: object
                        requestHeaderModifier:
                          description: Changes the headers that the Service gets.
                          nullable: true
                          properties:
                            add:
                              description: Headers to add, keeping any existing values.
                              items:
                                properties:
                                  name:
                                    description: The header's name, which is case-insensitive.
                                    maxLength: 256
                                    pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                    type: string
                                  value:
                                    description: The header's value, on one line.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]+$
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 16
                              type: array
                            remove:
                              description: The names of headers to drop.
                              items:
                                maxLength: 256
                                pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                type: string
                              maxItems: 16
                              type: array
                            set:
                              description: Headers to set, replacing any existing values.
                              items:
                                properties:
                                  name:
                                    description: The header's name, which is case-insensitive.
                                    maxLength: 256
                                    pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                    type: string
                                  value:
                                    description: The header's value, on one line.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]+$
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 16
                              type: array
                          type: object
                        responseHeaderModifier:
                          description: Changes the headers that the client gets.
                          nullable: true
                          properties:
                            add:
                              description: Headers to add, keeping any existing values.
                              items:
                                properties:
                                  name:
                                    description: The header's name, which is case-insensitive.
                                    maxLength: 256
                                    pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                    type: string
                                  value:
                                    description: The header's value, on one line.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]+$
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 16
                              type: array
                            remove:
                              description: The names of headers to drop.
                              items:
                                maxLength: 256
                                pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                type: string
                              maxItems: 16
                              type: array
                            set:
                              description: Headers to set, replacing any existing values.
                              items:
                                properties:
                                  name:
                                    description: The header's name, which is case-insensitive.
                                    maxLength: 256
                                    pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                    type: string
                                  value:
                                    description: The header's value, on one line.
                                    maxLength: 4096
                                    pattern: ^[^\x00-\x08\x0a-\x1f\x7f]+$
                                    type: string
                                required:
                                - name
                                - value
                                type: object
                              maxItems: 16
                              type: array
                          type: object
                        type:
                          description: The filter's type. Set only the field that matches the type.
                          enum:
                          - RequestHeaderModifier
                          - ResponseHeaderModifier
                          - CORS
                          - ExtensionRef
                          maxLength: 32
                          type: string
                      required:
                      - type
                      type: object
                      x-kubernetes-validations:
                      - message: must have the field that its type names, and no other
                        rule: >-
                          (self.type == 'RequestHeaderModifier') == has(self.requestHeaderModifier) &&
                          (self.type == 'ResponseHeaderModifier') == has(self.responseHeaderModifier) &&
                          (self.type == 'CORS') == has(self.cors) && (self.type == 'ExtensionRef') ==
                          has(self.extensionRef)
                    maxItems: 14
                    type: array
                    x-kubernetes-validations:
                    - message: only ExtensionRef may be repeated
                      rule: "['RequestHeaderModifier', 'ResponseHeaderModifier', 'CORS'].all(t, size(self.filter(f, f.type == t)) <= 1)"
                  hostname:
                    description: "The public hostname: a DNS name in lower case, not an IP address or a wildcard."
                    maxLength: 253
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must not be a wildcard, as it becomes part of a URL
                      rule: "!self.contains('*')"
                    - message: must be a DNS name, not an IP address
                      rule: "!self.matches('(^|[.])[0-9]+$|:.*:')"
                    - message: must have at most 63 characters between dots
                      rule: "!self.matches('[^.]{64}')"
                    - message: must be a DNS name in lower case, with no scheme, port or final dot
                      rule: >-
                        self.contains('*') ||
                        self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the route. Labels set by others are kept.
                    type: object
                    x-kubernetes-map-type: atomic
                  parentRef:
                    description: The Gateway to attach to. Chary never creates one.
                    properties:
                      name:
                        description: The Gateway's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: The Gateway's namespace. The default is the Exposure's.
                        maxLength: 63
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      sectionName:
                        description: |-
                          The name of the listener to attach to. If unset, every listener that allows the route serves it, including plain
                          HTTP listeners, except the `redirectFrom` listener.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  path:
                    default: /
                    description: >-
                      The path prefix that the route matches, in whole segments. A missing leading
                      slash is added.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: "may hold only letters, digits, -/._~!$&'()*+,;=:@ and %XX: no query, fragment or space"
                      rule: self.matches("^([-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2})*$")
                    - message: must not hold //, %2F, or a segment that is . or ..
                      rule: "!self.matches('//|%2[fF]|(^|/)[.][.]?(/|$)')"
                    - message: must have at most 1024 characters, with its leading slash
                      rule: self.startsWith('/') || size(self) < 1024
                  port:
                    description: >-
                      The port that clients use, if a load balancer makes it differ from the
                      listener's.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  redirectFrom:
                    description: |-
                      A listener whose requests are redirected to the scheme and port of `status.endpoint`. Chary creates a second
                      HTTPRoute, `<name>-redirect`, for the redirect.
                    nullable: true
                    properties:
                      sectionName:
                        description: The listener's name, on the same Gateway.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - sectionName
                    type: object
                  scheme:
                    description: >-
                      The scheme that clients use, if a load balancer makes it differ from the
                      listener's.
                    enum:
                    - http
                    - https
                    - null
                    nullable: true
                    type: string
                  stripPath:
                    default: false
                    description: >-
                      Removes the `path` prefix from requests, and passes the prefix to the Service
                      in `X-Forwarded-Prefix`.
                    type: boolean
                  timeouts:
                    description: The route's timeouts, which override the Gateway's defaults.
                    nullable: true
                    properties:
                      backendRequest:
                        description: >-
                          The timeout for each request from the Gateway to the Service. `0s` means no
                          limit.
                        maxLength: 28
                        nullable: true
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                      request:
                        description: The timeout for a whole request, such as `30s` or `1h30m`. `0s` means no limit.
                        maxLength: 28
                        nullable: true
                        pattern: ^([0-9]{1,5}(h|m|s|ms)){1,4}$
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: backendRequest must not be longer than request
                      rule: "!has(self.request) || !has(self.backendRequest) || duration(self.request) == duration('0s') || duration(self.backendRequest) <= duration(self.request)"
                required:
                - hostname
                - parentRef
                type: object
              healthCheck:
                description: >-
                  An HTTP check of the Service at its cluster address, never through the Gateway.
                  Status codes 200 to 399 pass.
                nullable: true
                properties:
                  interval:
                    default: 30s
                    description: The time between two checks, at least `1s`.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  path:
                    description: The path to request, with an optional query. The default is `basePath`.
                    maxLength: 1024
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a path such as /healthz, with other characters percent-encoded
                      rule: >-
                        self.matches("^([-A-Za-z0-9/._~!$&'()*+,;=:@?]|%[0-9a-fA-F]{2})*$") &&
                        !self.contains('://')
                  timeout:
                    default: 5s
                    description: How long to wait for a response, at most `5m`.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1ms to 5m
                      rule: duration(self) >= duration('1ms') && duration(self) <= duration('5m')
                type: object
                x-kubernetes-map-type: atomic
              interval:
                description: |-
                  The longest time between two checks of the target, at least `10s`. The default is `10m`, or `1m` for a target on
                  a gateway.
                maxLength: 32
                nullable: true
                pattern: ^([0-9]{1,6}(\.[0-9]{1,3})?(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be at least 10s
                  rule: duration(self) >= duration('10s')
              mode:
                default: Manage
                description: |-
                  What Chary may do. `Manage` creates, adopts and updates. `CreateOnly` never adopts or updates.
                  `UpdateOnly` never creates. `Observe` never writes, and shows what `Manage` would change.
                enum:
                - Manage
                - Observe
                - CreateOnly
                - UpdateOnly
                type: string
              networkPolicy:
                description: |-
                  Creates a NetworkPolicy with the Exposure's name, which blocks all traffic to the Service's pods except what
                  this field allows. Removing this field deletes the policy.
                nullable: true
                properties:
                  allowGatewayNamespace:
                    default: true
                    description: |-
                      Allows traffic from the Gateway's namespace and from the pods behind the Gateway's address, while `spec.gateway`
                      is set. If false, `from` must allow the Gateway's proxy.
                    type: boolean
                  extraIngress:
                    description: >-
                      Complete NetworkPolicy ingress rules for other ports, such as metrics. Each
                      rule must have a `from`.
                    items:
                      description: >-
                        NetworkPolicyIngressRule describes a particular set of traffic that is allowed
                        to the pods matched by a NetworkPolicySpec's podSelector. The traffic must match
                        both ports and from.
                      properties:
                        from:
                          description: >-
                            from is a list of sources which should be able to access the pods selected for
                            this rule. Items in this list are combined using a logical OR operation. If this
                            field is empty or missing, this rule matches all sources (traffic not restricted
                            by source). If this field is present and contains at least one item, this rule
                            allows traffic only if the traffic matches at least one item in the from list.
                          items:
                            description: >-
                              NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                              combinations of fields are allowed
                            properties:
                              ipBlock:
                                description: >-
                                  ipBlock defines policy on a particular IPBlock. If this field is set then
                                  neither of the other fields can be.
                                properties:
                                  cidr:
                                    description: >-
                                      cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                      or "2001:db8::/64"
                                    type: string
                                  except:
                                    description: >-
                                      except is a slice of CIDRs that should not be included within an IPBlock Valid
                                      examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                      if they are outside the cidr range
                                    items:
                                      type: string
                                    type: array
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                description: |-
                                  namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                                  If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                properties:
                                  matchExpressions:
                                    description: >-
                                      matchExpressions is a list of label selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: >-
                                        A label selector requirement is a selector that contains values, a key, and an
                                        operator that relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the selector applies to.
                                          type: string
                                        operator:
                                          description: >-
                                            operator represents a key's relationship to a set of values. Valid operators
                                            are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: >-
                                            values is an array of string values. If the operator is In or NotIn, the values
                                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                            array must be empty. This array is replaced during a strategic merge patch.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: >-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                      "key", the operator is "In", and the values array contains only "value". The
                                      requirements are ANDed.
                                    type: object
                                type: object
                              podSelector:
                                description: |-
                                  podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                                  If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                properties:
                                  matchExpressions:
                                    description: >-
                                      matchExpressions is a list of label selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: >-
                                        A label selector requirement is a selector that contains values, a key, and an
                                        operator that relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the selector applies to.
                                          type: string
                                        operator:
                                          description: >-
                                            operator represents a key's relationship to a set of values. Valid operators
                                            are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: >-
                                            values is an array of string values. If the operator is In or NotIn, the values
                                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                            array must be empty. This array is replaced during a strategic merge patch.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: >-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                      "key", the operator is "In", and the values array contains only "value". The
                                      requirements are ANDed.
                                    type: object
                                type: object
                            type: object
                          type: array
                        ports:
                          description: >-
                            ports is a list of ports which should be made accessible on the pods selected
                            for this rule. Each item in this list is combined using a logical OR. If this
                            field is empty or missing, this rule matches all ports (traffic not restricted by
                            port). If this field is present and contains at least one item, then this rule
                            allows traffic only if the traffic matches at least one port in the list.
                          items:
                            description: NetworkPolicyPort describes a port to allow traffic on
                            properties:
                              endPort:
                                description: >-
                                  endPort indicates that the range of ports from port to endPort if set,
                                  inclusive, should be allowed by the policy. This field cannot be defined if the port
                                  field is not defined or if the port field is defined as a named (string) port. The
                                  endPort must be equal or greater than port.
                                format: int32
                                type: integer
                              port:
                                description: >-
                                  port represents the port on the given protocol. This can either be a numerical
                                  or named port on a pod. If this field is not provided, this matches all port
                                  names and numbers. If present, only traffic on the specified protocol AND port will
                                  be matched.
                                nullable: true
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: >-
                                  protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                  If not specified, this field defaults to TCP.
                                type: string
                            type: object
                          type: array
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: every rule needs a `from`, as one without admits everyone
                      rule: self.all(rule, has(rule.from) && size(rule.from) > 0)
                  from:
                    description: The NetworkPolicy peers that may reach the Service's port.
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                      type: object
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              publicEndpoint:
                description: >-
                  The URL to advertise instead of the derived URL. Chary does not check it
                  against the route.
                maxLength: 2048
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: >-
                    must be an http or https URL with no user or password, such as
                    https://id.example.com/v3
                  rule: "isURL(self) && self.matches('^https?://[^/?#@: ][^/?#@ ]*(/[^ ]*)?$')"
              service:
                description: The Service to publish, in the Exposure's namespace.
                properties:
                  name:
                    description: The Service's name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  port:
                    description: One of the Service's TCP ports, by number or name.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1 to 65535, or the name of a port
                      rule: "type(self) == int ? self >= 1 && self <= 65535 : size(self) >= 1 && size(self) <= 63"
                  tls:
                    description: >-
                      Set if the port serves HTTPS. With `gateway`, Chary creates a BackendTLSPolicy
                      with the Exposure's name.
                    nullable: true
                    properties:
                      caConfigMapName:
                        description: >-
                          A ConfigMap in the Exposure's namespace, with the CA in `ca.crt`. The default
                          is the system's CAs.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      hostname:
                        description: >-
                          The TLS server name to request and to expect in the certificate. The default is
                          the internal URL's host.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        x-kubernetes-validations:
                        - message: must be a DNS name, not an IP address
                          rule: "!self.matches('(^|[.])([0-9]+|0x[0-9a-f]*)$')"
                    type: object
                    x-kubernetes-map-type: atomic
                required:
                - name
                - port
                type: object
              suspend:
                description: Suspends reconciliation of the target while true.
                type: boolean
            required:
            - service
            type: object
          status:
            default:
              observedGeneration: -1
            description: What Chary last observed.
            nullable: true
            properties:
              approvalsUsed:
                description: >-
                  How many approvals have been used. The count goes into the plan's id, so each
                  approval works only once.
                format: int64
                nullable: true
                type: integer
              approved:
                description: "For a Bundle: the remaining changes of the approved plan."
                nullable: true
                properties:
                  changes:
                    description: An HMAC for each change that is still to be made.
                    items:
                      type: string
                    type: array
                  generation:
                    description: >-
                      The generation at which the plan was approved. Editing the spec cancels the
                      approval.
                    format: int64
                    type: integer
                  id:
                    description: The plan's id.
                    type: string
                required:
                - changes
                - generation
                - id
                type: object
              awaited:
                description: |-
                  The targets that this resource is waiting to take over from another namespace, and has proved it may write. The
                  current owner relies on this field while this resource cannot connect with its kubeconfig.
                nullable: true
                properties:
                  claims:
                    description: A digest of each target's claim, sorted.
                    items:
                      type: string
                    type: array
                  place:
                    description: The cluster that the targets are in.
                    type: string
                required:
                - claims
                - place
                type: object
              claims:
                description: |-
                  The targets and unique names that this resource has reserved, so that no other Chary resource manages them.
                  Stored as digests if there are many.
                items:
                  type: string
                type: array
              conditions:
                description: "`Ready` is the overall state. `UpToDate` says whether an update would change anything."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endpoint:
                description: The URL that the route serves. Without a gateway, the internal URL.
                nullable: true
                type: string
              internalEndpoint:
                description: "The value of `INTERNAL_URL`: the Service's URL inside the cluster."
                nullable: true
                type: string
              inventory:
                description: >-
                  The targets that this resource owns. Chary prunes and deletes only targets in
                  this list.
                items:
                  properties:
                    apiVersion:
                      description: >-
                        The target's API version, or the name of the external system that holds the
                        target.
                      type: string
                    applied:
                      description: >-
                        A digest of the manifest that the target last matched. Chary uses it to tell a
                        drift repair from a new change.
                      nullable: true
                      type: string
                    id:
                      description: The target's uid, or its id on a gateway.
                      nullable: true
                      type: string
                    kind:
                      description: The target's kind.
                      type: string
                    memo:
                      additionalProperties:
                        type: string
                      description: Chary's internal data about the target. Secret values are stored only as HMACs.
                      type: object
                    name:
                      description: The target's name.
                      type: string
                    namespace:
                      description: The target's namespace, if it has one.
                      nullable: true
                      type: string
                    place:
                      description: "The target's location: `local`, a fingerprint of another cluster's CA, or a gateway's URL."
                      nullable: true
                      type: string
                    state:
                      description: >-
                        Whether Chary created or adopted the target. `Creating` is set before the
                        create request is sent.
                      enum:
                      - Creating
                      - Created
                      - Adopted
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  - state
                  type: object
                type: array
              lastHandledReconcile:
                description: The last value of the annotation `chary.dev/reconcile` that Chary handled.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status describes; -1 until Chary has seen the resource.
                format: int64
                nullable: true
                type: integer
              outputs:
                description: >-
                  The Secrets and ConfigMaps that Chary wrote as this resource's outputs, as
                  `Kind/namespace/name`.
                items:
                  type: string
                type: array
              plan:
                description: "The pending plan: the changes that `Manage` mode would make. Set while a target differs from the desired state."
                nullable: true
                properties:
                  approvers:
                    description: The users who have approved the plan so far.
                    items:
                      type: string
                    type: array
                  approversNeeded:
                    description: How many different people must approve the plan, if an ApprovalPolicy applies.
                    format: int64
                    nullable: true
                    type: integer
                  heading:
                    description: >-
                      The plan's title. It names a revision with its origin and pusher, a rollback, a
                      drift repair or a deletion.
                    nullable: true
                    type: string
                  id:
                    description: >-
                      The plan's id. To approve the plan, set the annotation `chary.dev/approve` to
                      this value.
                    type: string
                  omitted:
                    description: >-
                      How many changes and findings were omitted to limit the status size. An
                      approval covers them too.
                    format: int64
                    nullable: true
                    type: integer
                  omittedResources:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: >-
                      For each action, how many resources were omitted to limit the status size. An
                      approval covers them too.
                    type: object
                  resources:
                    description: The targets that differ from the desired state.
                    items:
                      properties:
                        action:
                          description: "`create`, `update`, `replace`, `delete`, `release` or `run`; `unchanged` for an adoption with no diff."
                          type: string
                        adopt:
                          description: True if the target exists, and this resource does not own it yet.
                          type: boolean
                        apiVersion:
                          description: >-
                            The target's API version, or the name of the external system that holds the
                            target.
                          type: string
                        blocked:
                          description: Why the change cannot be applied.
                          nullable: true
                          properties:
                            message:
                              description: Which field is affected, and how to fix the problem.
                              type: string
                            reason:
                              description: The cause, in the form of a condition's `reason`.
                              type: string
                          required:
                          - message
                          - reason
                          type: object
                        changes:
                          default: []
                          description: The fields that would change.
                          items:
                            properties:
                              after:
                                description: The new value, truncated if long.
                                nullable: true
                                type: string
                              before:
                                description: The current value, truncated if long.
                                nullable: true
                                type: string
                              op:
                                description: "`add`, `remove` or `replace`."
                                type: string
                              owners:
                                default: []
                                description: The field managers that currently own the field.
                                items:
                                  type: string
                                type: array
                              path:
                                description: The field's path.
                                type: string
                              sensitive:
                                description: True if the field's values are masked.
                                type: boolean
                            required:
                            - op
                            - path
                            type: object
                          type: array
                        effects:
                          description: "The change's side effects: `restartsPods`, `deletesData`, `replacesSecret` or `widensAccess`."
                          items:
                            type: string
                          type: array
                        findings:
                          description: "For a CRD: what the change does to stored objects."
                          items:
                            properties:
                              affected:
                                description: >-
                                  The stored objects that the change affects. Absent for a safe change, or if the
                                  objects could not be checked.
                                nullable: true
                                properties:
                                  count:
                                    description: How many stored objects the change affects.
                                    format: int64
                                    type: integer
                                  names:
                                    default: []
                                    description: The first few affected objects, each as `namespace/name` or `name`.
                                    items:
                                      type: string
                                    type: array
                                  total:
                                    description: The total number of stored objects.
                                    format: int64
                                    type: integer
                                required:
                                - count
                                - total
                                type: object
                              class:
                                description: "`safe`, `rejectsWrites`, `losesData` or `unknown`."
                                type: string
                              crd:
                                description: The CRD's name.
                                type: string
                              message:
                                description: What would break.
                                type: string
                              path:
                                description: The field that changes.
                                type: string
                              unchecked:
                                description: Why the stored objects could not be checked.
                                nullable: true
                                type: string
                              version:
                                description: The version that changes; empty for the CRD as a whole.
                                type: string
                            required:
                            - class
                            - crd
                            - message
                            - path
                            - version
                            type: object
                          type: array
                        hook:
                          description: "For `run`: the hook's event, and what it runs."
                          nullable: true
                          properties:
                            containers:
                              description: The containers of a Job or Pod hook.
                              items:
                                properties:
                                  command:
                                    description: >-
                                      The container's command and arguments. Empty if the container runs the image's
                                      default command.
                                    type: string
                                  image:
                                    description: The container's image.
                                    type: string
                                required:
                                - image
                                type: object
                              type: array
                            event:
                              description: The event in the hook's annotation, such as `pre-upgrade`.
                              type: string
                            replaces:
                              description: True if an existing object with the hook's name is deleted first.
                              type: boolean
                          required:
                          - event
                          type: object
                        kind:
                          description: The target's kind.
                          type: string
                        name:
                          description: The target's name.
                          type: string
                        namespace:
                          description: The target's namespace, if it has one.
                          nullable: true
                          type: string
                        warnings:
                          description: Warnings to read before approving.
                          items:
                            type: string
                          type: array
                      required:
                      - action
                      - apiVersion
                      - kind
                      - name
                      type: object
                    type: array
                  shortened:
                    description: >-
                      How many values and messages are truncated. An approval covers their full
                      content.
                    format: int64
                    nullable: true
                    type: integer
                required:
                - id
                - resources
                type: object
              publicEndpoint:
                description: "The value of `PUBLIC_URL`: `spec.publicEndpoint` if set, otherwise `endpoint`."
                nullable: true
                type: string
              record:
                description: >-
                  The PlanRecord of the plan that waits for approval, has been rejected, or is
                  being applied.
                nullable: true
                properties:
                  effects:
                    description: The plan's side effects, such as `restartsPods`.
                    items:
                      type: string
                    type: array
                  generation:
                    description: This resource's generation at the time in `since`.
                    format: int64
                    type: integer
                  heading:
                    description: The plan's title, used in notifications.
                    nullable: true
                    type: string
                  id:
                    description: The plan's id.
                    type: string
                  revision:
                    description: The revision that the plan rolls out.
                    format: int64
                    nullable: true
                    type: integer
                  rollout:
                    description: The number of the rollout whose result will be recorded.
                    format: int64
                    nullable: true
                    type: integer
                  sha256:
                    description: The `sha256` that the PlanRecord must have.
                    type: string
                  since:
                    description: When the record was opened or the plan was approved.
                    type: string
                  state:
                    description: |-
                      The plan's state: `Pending`, `Rejected`, `Approved`, `Applying` (no approval was needed) or `Failed` (being
                      retried).
                    enum:
                    - Pending
                    - Approved
                    - Applying
                    - Applied
                    - Failed
                    - Superseded
                    - Rejected
                    type: string
                  summary:
                    description: A one-line summary of the plan.
                    nullable: true
                    type: string
                required:
                - generation
                - id
                - sha256
                - since
                - state
                type: object
              rejection:
                description: Set if a user has rejected the pending plan.
                nullable: true
                properties:
                  by:
                    description: The user who rejected the plan, verified by the API server.
                    nullable: true
                    type: string
                  generation:
                    description: >-
                      The generation at which the plan was rejected. Editing the spec gives the plan
                      a new id.
                    format: int64
                    type: integer
                  id:
                    description: The plan's id.
                    type: string
                  reason:
                    description: Why the plan was rejected.
                    type: string
                required:
                - generation
                - id
                - reason
                type: object
              rollout:
                description: "For a Bundle: the last rollout that started."
                nullable: true
                properties:
                  deleteHooks:
                    description: A digest of the Bundle's delete hooks, if the manifests have any.
                    nullable: true
                    type: string
                  digest:
                    description: A digest of the inline manifests, set instead of `revision`.
                    nullable: true
                    type: string
                  earlierHook:
                    description: >-
                      A hook from an earlier rollout that is still running. This rollout's hooks wait
                      for it.
                    nullable: true
                    type: string
                  formatVersion:
                    description: "The format version of `status.rollout`: 1."
                    format: int64
                    type: integer
                  hooks:
                    description: The hooks that have started. Kept until the rollout is applied.
                    items:
                      properties:
                        id:
                          description: |-
                            The uid of the hook's object, until a delete policy removes the object. While `Starting`, the uid of the object
                            that the hook replaces.
                          nullable: true
                          type: string
                        message:
                          description: Why the hook failed.
                          nullable: true
                          type: string
                        startedAt:
                          description: The time just before Chary created the hook's object.
                          nullable: true
                          type: string
                        state:
                          description: "The hook's state: `Starting` before the first request is sent, then `Running`, `Succeeded` or `Failed`."
                          enum:
                          - Starting
                          - Running
                          - Succeeded
                          - Failed
                          type: string
                        step:
                          description: The part of the rollout that the hook runs in.
                          enum:
                          - Preparation
                          - PreHooks
                          - Waves
                          - PostHooks
                          - PostSync
                          - SyncFail
                          type: string
                        target:
                          description: The hook's kind, group, namespace and name.
                          type: string
                      required:
                      - state
                      - step
                      - target
                      type: object
                    type: array
                  installed:
                    description: True if an earlier rollout installed the application.
                    type: boolean
                  insteadOf:
                    description: "With `onFailure: Rollback`: the failed revision that the spec still names."
                    nullable: true
                    properties:
                      message:
                        description: Why the revision failed.
                        type: string
                      revision:
                        description: The failed revision's number.
                        format: int64
                        type: integer
                    required:
                    - message
                    - revision
                    type: object
                  message:
                    description: Why the rollout failed.
                    nullable: true
                    type: string
                  number:
                    description: The rollout's sequence number within the Bundle.
                    format: int64
                    type: integer
                  occasion:
                    description: "The type of rollout, which decides which hooks run: `Install`, `Upgrade`, `Rollback` or `Deletion`."
                    enum:
                    - Install
                    - Upgrade
                    - Rollback
                    - Deletion
                    type: string
                  phase:
                    description: |-
                      `Preparing` until the pre-hooks have succeeded, then `Applying`, and `Applied` once nothing is left to do.
                      `Restored` while the hooks of a Bundle that has lost its status wait for approval.
                    enum:
                    - Planned
                    - Restored
                    - Preparing
                    - Applying
                    - Applied
                    type: string
                  progress:
                    description: >-
                      The highest count so far in this phase of completed hooks, writes, Pods and
                      healthy resources.
                    format: int64
                    nullable: true
                    type: integer
                  progressAt:
                    description: >-
                      When the timer for `progressDeadline` started. Absent while the rollout waits
                      for a person.
                    nullable: true
                    type: string
                  result:
                    description: "`Succeeded` once all resources are applied and healthy, or `Failed`."
                    enum:
                    - Succeeded
                    - Failed
                    - null
                    nullable: true
                    type: string
                  retry:
                    description: The last value of the annotation `chary.dev/retry` that Chary handled.
                    nullable: true
                    type: string
                  revision:
                    description: The revision that is rolled out.
                    format: int64
                    nullable: true
                    type: integer
                  stabilizing:
                    additionalProperties:
                      properties:
                        readySince:
                          description: The time since which the workload has been continuously ready.
                          nullable: true
                          type: string
                      type: object
                    description: >-
                      The workloads without a readiness probe whose new Pods have not stayed ready
                      for ten seconds yet.
                    type: object
                required:
                - formatVersion
                - number
                - occasion
                - phase
                type: object
              successors:
                description: >-
                  The Chary resources that are waiting to take over some of this resource's
                  targets. Plan previews read this list.
                items:
                  properties:
                    name:
                      description: The waiting resource. A resource in another namespace is not named.
                      type: string
                    succession:
                      description: |-
                        `Certain` if the waiting resource will adopt the targets, `Possible` if its cluster or permissions are unknown,
                        and `Rival` if it would create the targets again.
                      enum:
                      - Certain
                      - Possible
                      - Rival
                      type: string
                    targets:
                      description: A digest of each target's name.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - succession
                  - targets
                  type: object
                type: array
              verified:
                description: |-
                  An HMAC for each target that a dry run found up to date. After a restart, the operator skips the dry run if the
                  HMAC still matches.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: Exposure
        type: object
    served: true
    storage: true
    subresources:
      status: {}
