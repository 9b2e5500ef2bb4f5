apiVersion: v1
kind: Namespace
metadata:
  name: hello
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
  namespace: hello
data:
  text: Hello from both clouds
