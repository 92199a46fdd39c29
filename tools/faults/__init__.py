"""The parts of tools/campaign.py."""
