cpu: object
cuda: object
jaxlib_version: str
