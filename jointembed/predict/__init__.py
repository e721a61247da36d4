"""From an embedding to a finding: regression, classification and interpretation."""
