# The kubectl plugin's tests, on a real one-node Kubernetes.

.PHONY: test-k8s

test-k8s: all-packages
	@$(MAKE) -s $(JOBS) all dist
	@sh tests/k8s/run.sh sh tests/run.sh $(wildcard tests/k8s/*.bats)
