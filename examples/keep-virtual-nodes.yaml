# Stops a cloud's node controller from deleting a virtual Node. Apply it to the hub.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep-virtual-nodes}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {kubeferry.dev/virtual-node: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [DELETE]}
  validations:
    # Change this if kubeferry's processes use a ServiceAccount outside kubeferry-system.
    - expression: "'system:serviceaccounts:kubeferry-system' in request.userInfo.groups"
      message: only kubeferry deletes a virtual Node; unset spec.pods in its Reflection
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep-virtual-nodes}
spec:
  policyName: keep-virtual-nodes
  validationActions: [Deny]
