"""`classify`: do the graphs tell classes apart, when they are held out?"""
