"""`discover` on ordinary real tables, whose causes are known in part."""
