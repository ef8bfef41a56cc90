- id: citemap-sync-validate
  name: citemap-sync validate
  description: Check the manifests against the API's rules, offline. Reads manifests/, or the folder given in args.
  entry: citemap-sync validate
  language: python
  # A connector declared in two files shows only when both are read.
  pass_filenames: false
  always_run: true
