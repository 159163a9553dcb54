# The manual as a site in build/site. Any warning, such as a broken link, fails the build.
.PHONY: docs docs-serve
MKDOCS := NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs
# The site imports xgnn but runs no kernel, so an earlier build will do. Beside another target,
# which may be installing xgnn again, it waits for that.
DOCS_SETUP := $(if $(wildcard $(BIN)/xgnn),$(if $(word 2,$(MAKECMDGOALS)),setup),setup)

$(VENV)/.docs-installed: requirements-docs.txt | $(VENV)/.installed
	$(PIP) install --quiet -c requirements-dev.txt -r requirements-docs.txt
	touch $@

docs: $(VENV)/.docs-installed $(DOCS_SETUP)
	$(MKDOCS) build --strict

# It follows changes to the pages. Start it again to see a changed docstring.
docs-serve: $(VENV)/.docs-installed $(DOCS_SETUP)
	$(MKDOCS) serve $(ARGS)
