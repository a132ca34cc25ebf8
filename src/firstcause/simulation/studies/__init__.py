"""Tables as studies leave them: set factors, traits, outcomes and their consequences."""
