# `make demo` records the system's gzip as it compresses the README, and shows the report.

.PHONY: demo
demo: all
	$(BUILD)/ucov record -o $(BUILD)/demo.data -- gzip -9 -c README.md >/dev/null
	$(BUILD)/ucov report $(BUILD)/demo.data
