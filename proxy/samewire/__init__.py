"""Does the new build answer real traffic the way the old one did?"""
