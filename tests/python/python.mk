run-tests: python
