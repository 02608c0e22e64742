"""Running on HTCondor."""
