# `sam build` runs this. The one layer serves both of Lambda's architectures.
build-Core:
	python3.13 build_layer.py "$(ARTIFACTS_DIR)/python"
