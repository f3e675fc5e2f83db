"""Great Expectations suites and data findings."""
