"""dagrep beside other agents, on recorded replies of a model."""
