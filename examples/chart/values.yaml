image: busybox:1.37
greeting: Hello
replicas: 1
