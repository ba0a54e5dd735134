"""The embedded model. Start at `loading`; its libraries are the optional extra `local`."""
