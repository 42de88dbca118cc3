"""The five patches. Each module declares its switches, and keeps the designs that were superseded."""
