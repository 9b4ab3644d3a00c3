# `sam build` runs these. Each layer serves both of Lambda's architectures.
build-Core:
	python3.13 build_layer.py core "$(ARTIFACTS_DIR)/python"

build-Crypto:
	python3.13 build_layer.py crypto "$(ARTIFACTS_DIR)/python"
