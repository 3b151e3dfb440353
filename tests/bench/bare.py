"""The baseline addon: mitmdump that streams replies and does nothing else."""


def responseheaders(flow):
    flow.response.stream = True
